-- Run once through psql, by a role that may create roles and databases. It need not be a superuser.
-- `attestmem migrate --grant-to attestmem` does the rest.
\set owner_password `cat "${SECRETS:-/run/secrets}/owner_password"`
\set app_password `cat "${SECRETS:-/run/secrets}/app_password"`

CREATE ROLE attestmem_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE attestmem LOGIN PASSWORD :'app_password';
-- The owner may use the application's tables, which erasing a tenant needs. The reverse does not hold.
GRANT attestmem TO attestmem_owner;

-- Only a member of a role can give it a database.
GRANT attestmem_owner TO CURRENT_USER;
CREATE DATABASE attestmem OWNER attestmem_owner;
SET ROLE attestmem_owner;
REVOKE ALL ON DATABASE attestmem FROM PUBLIC;
GRANT CONNECT ON DATABASE attestmem TO attestmem;
RESET ROLE;
REVOKE attestmem_owner FROM CURRENT_USER;
