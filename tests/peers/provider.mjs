// A certified OpenID provider on loopback. Anyone signs in as USER@TENANT, with any password.
import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";

const { PORT, CALLBACKS, RESOURCE, SECRET } = process.env;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const browser = { redirect_uris: CALLBACKS.split(" "), grant_types: ["authorization_code", "refresh_token"] };
const machine = { redirect_uris: [], response_types: [], grant_types: ["client_credentials"] };

new Provider(`http://127.0.0.1:${PORT}`, {
  jwks: { keys: [key] },
  clients: [
    { client_id: "console", client_secret: SECRET, ...browser },
    { client_id: "public-console", token_endpoint_auth_method: "none", ...browser },
    { client_id: "bot-north", client_secret: "bot", ...machine },
    { client_id: "bot-south", client_secret: "bot", ...machine },
  ],
  features: {
    clientCredentials: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => ({
        scope: "memory",
        audience: resource === RESOURCE ? "attestmem" : "another",
        accessTokenFormat: "jwt",
      }),
    },
  },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  extraTokenClaims: (_, token) => ({ clinic: (token.accountId ?? token.clientId).split(/[@-]/)[1] }),
}).listen(PORT, "127.0.0.1");
