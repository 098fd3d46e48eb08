FROM python:3.12-slim

ENV PYTHONUNBUFFERED=1 ASSAY_HOME=/var/lib/assay ASSAY_CACHE=/var/cache/assay

COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.txt /source
# PostgreSQL's own tools, for `backup` and `restore`.
RUN python -c "from config.servers.programs import programs_folder; programs_folder()" \
    && rm -r "$ASSAY_CACHE/downloads"
RUN useradd --system --create-home --home-dir "$ASSAY_HOME" assay

USER assay
WORKDIR /var/lib/assay
EXPOSE 8000
ENTRYPOINT ["assay"]
CMD ["web", "--host", "0.0.0.0"]
