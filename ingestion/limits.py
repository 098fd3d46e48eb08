"""How much may come in at once. Input past a limit is refused before it is parsed or stored."""

MB = 1024 * 1024

# Sizes count inflated bytes.
MAX_BODY_BYTES = 64 * MB
MAX_ROW_BYTES = 32 * MB
MAX_ROWS_PER_REQUEST = 100_000
MAX_FILE_BYTES = 16 * 1024 * MB
MAX_COLUMNS = 16_384
MAX_HEADING_LENGTH = 1000
MAX_SHEET_ROWS = 1_048_576
MAX_WORKBOOK_TEXT_BYTES = 200 * MB


def megabytes(size: int) -> str:
    return f"{size // MB:,} MB"


ROW_TOO_LARGE = f"It is larger than {megabytes(MAX_ROW_BYTES)}."
