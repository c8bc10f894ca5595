-- For psql 15 or later: lets each role log in, with a password from the environment.
\getenv ingest INGEST_PASSWORD
\getenv worker WORKER_PASSWORD
\getenv fulfilment FULFILMENT_PASSWORD
\getenv admin ADMIN_PASSWORD
ALTER ROLE paidonce_ingest LOGIN PASSWORD :'ingest';
ALTER ROLE paidonce_worker LOGIN PASSWORD :'worker';
ALTER ROLE paidonce_fulfilment LOGIN PASSWORD :'fulfilment';
ALTER ROLE paidonce_admin LOGIN PASSWORD :'admin';
