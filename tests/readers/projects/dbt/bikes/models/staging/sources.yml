sources:
  - name: app
    schema: raw
    tags: [landed]
    tables:
      - name: rides
        identifier: ride_events
        description: "{{ doc('rides') }}"
        columns:
          - name: rider_email
            config: {tags: [pii], meta: {owner: privacy}}
      - name: riders
