"""The classes behind `import provgraph`. Import them from there."""
