// A certified OpenID Connect provider, whose people are in a file that the test may change.

import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, file] = process.argv.slice(2);
const told = () => JSON.parse(readFileSync(file, "utf8"));
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(`http://localhost:${port}`, {
  clients: told().clients,
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for tests"] },
  claims: { profile: ["name"], email: ["email"], groups: ["groups", "hasgroups"] },
  scopes: ["openid", "offline_access", "documents"],
  conformIdTokenClaims: told().groups_at_userinfo,
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...told().people[sub] }) }),
  extraTokenClaims: (_, token) => told().people[token.accountId],
  ttl: { AccessToken: () => told().token_seconds },
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({ scope: "documents other", accessTokenFormat: "jwt" }),
    },
  },
});
const serve = provider.callback();

async function interact(request, reply) {
  const { params, session } = await provider.interactionDetails(request, reply);
  const typed = new URL(request.url, "http://localhost").searchParams.get("user");
  const accountId = typed ?? session?.accountId;
  if (!accountId) {
    reply.setHeader("Content-Type", "text/html");
    return reply.end('<link rel="icon" href="data:,"><form><input name="user" aria-label="User">');
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope ?? "");
  if (params.resource) grant.addResourceScope(params.resource, params.scope ?? "");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, reply, result);
}

createServer((request, reply) =>
  request.url.startsWith("/interaction/") ? interact(request, reply) : serve(request, reply),
).listen(port, "127.0.0.1");
