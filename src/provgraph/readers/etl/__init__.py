"""ETL tools. Each reader builds the same graph of steps and fields, and one resolver turns that into edges."""

READERS = {
    "powercenter": "provgraph.readers.etl.powercenter.reader",
    "kettle": "provgraph.readers.etl.kettle.reader",
    "ssis": "provgraph.readers.etl.ssis.reader",
}
