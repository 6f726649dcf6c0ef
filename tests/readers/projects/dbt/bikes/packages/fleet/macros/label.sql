{% macro label(column) %}{{ return(adapter.dispatch('label', 'fleet')(column)) }}{% endmacro %}
{% macro default__label(column) %}{{ column }}{% endmacro %}
