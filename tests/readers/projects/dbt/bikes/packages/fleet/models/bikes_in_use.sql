select bike_id, {{ fleet.label('model') }} as label from {{ var('bike_table') }} where built >= {{ var('oldest') }}
