"""The PostgreSQL and Valkey that Assay runs itself when it is given no others."""
