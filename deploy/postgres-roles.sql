-- Run once by a superuser, through psql. `attestmem migrate --grant-to attestmem` does the rest.
\set owner_password `cat "${SECRETS:-/run/secrets}/owner_password"`
\set app_password `cat "${SECRETS:-/run/secrets}/app_password"`

CREATE ROLE attestmem_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE attestmem LOGIN PASSWORD :'app_password';
CREATE DATABASE attestmem OWNER attestmem_owner;
REVOKE ALL ON DATABASE attestmem FROM PUBLIC;
GRANT CONNECT ON DATABASE attestmem TO attestmem;
