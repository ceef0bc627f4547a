# Airflow, MLflow and PostgreSQL with the example DAGs, for one machine. See docs/reference/docker-compose.md.
name: mlgate

x-password: &password ${POSTGRES_PASSWORD:?choose one and put it in .env}

x-service: &service
  build: .
  init: true
  environment:
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "2"
    AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES: "1"
    MLFLOW_DISABLE_TELEMETRY: "true"
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    MLFLOW_WORKERS: "1"

    # Where things are. Airflow makes its own keys in its home, on first start.
    AIRFLOW_HOME: /airflow
    AIRFLOW__API__HOST: 0.0.0.0
    AIRFLOW__API__PORT: "8080"
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
    AIRFLOW__CORE__DAGS_FOLDER: /dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://postgres@postgres/postgres
    AIRFLOW_CONN_SMTP_DEFAULT: smtp://mail:8025?disable_ssl=true&disable_tls=true
    CHURN_DATA: /data/churn
    MLFLOW_ARTIFACTS_DESTINATION: /artifacts
    MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://postgres@postgres/mlflow
    MLFLOW_HOST: 0.0.0.0
    MLFLOW_PORT: "5000"
    MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:*,127.0.0.1:*
    MLFLOW_TRACKING_URI: http://mlflow:5000
    PGPASSWORD: *password
  volumes:
    - airflow:/airflow
    - data:/data
    - ./dags:/dags:ro

x-airflow: &airflow
  <<: *service
  depends_on:
    migrate: {condition: service_completed_successfully}
    seed: {condition: service_completed_successfully}
    mlflow: {condition: service_healthy}

x-health: &health
  interval: 30s
  timeout: 30s
  start_period: 3m

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: *password
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]

  mlflow:
    <<: *service
    command: [mlflow, server]
    ports: ["127.0.0.1:5000:5000"]
    volumes:
      - artifacts:/artifacts
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health').raise_for_status()"]

  migrate:
    <<: *service
    command: [airflow, db, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  seed:
    <<: *service
    command: [python, -m, mlgate.demo.seed]

  # Alerts are printed in this service's log.
  mail:
    <<: *service
    command: [python, -u, -m, aiosmtpd, --nosetuid, --listen, "0.0.0.0:8025"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import smtplib; smtplib.SMTP('127.0.0.1', 8025).quit()"]

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/api/v2/monitor/health').raise_for_status()"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --local, --job-type, SchedulerJob]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --local, --job-type, DagProcessorJob]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --local, --job-type, TriggererJob]

configs:
  databases:
    content: CREATE DATABASE mlflow;

volumes:
  airflow:
  artifacts:
  data:
  postgres:
