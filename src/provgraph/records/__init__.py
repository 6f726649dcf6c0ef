"""Events to PROV statements, and those to PROV-XML and PROV-O."""
