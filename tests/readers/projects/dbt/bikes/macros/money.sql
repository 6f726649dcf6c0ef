{% macro euros(cents) %}{{ return(adapter.dispatch('euros')(cents)) }}{% endmacro %}
{% macro default__euros(cents) %}0{% endmacro %}
{% macro duckdb__euros(cents) %}{{ cents }} / 100.0{% endmacro %}

{# Wins over the package's own, by the project's dispatch order. #}
{% macro default__label(column) %}{{ column }} || ' ' || colour{% endmacro %}

{% macro prefixed(relation, prefix, without) %}
  {%- for column in adapter.get_columns_in_relation(relation) if column.name not in without %}
    {{ column.quoted }} as {{ prefix }}{{ column.name }}{{ ',' if not loop.last }}
  {%- endfor %}
{% endmacro %}
