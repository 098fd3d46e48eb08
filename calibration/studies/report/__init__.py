"""From a study's answers to its report. Only `build` and `load` touch the database."""
