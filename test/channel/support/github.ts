import { generateKeyPairSync, randomUUID, verify } from "node:crypto";
import { gitHttpBackend } from "../../../src/sandbox/git-server.ts";
import { basic } from "./fixtures.ts";
import { serve } from "./servers.ts";

export function rsaKeys() {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return { publicKey, pem: privateKey.export({ type: "pkcs1", format: "pem" }) };
}

/**
 * A simulated GitHub Enterprise Server, written from GitHub's documentation of Apps, with real Git behind it. App 7
 * is installed, as installation 42, on the owner `team`, whose repositories are the folders of `root`.
 */
export async function startGitHub(root, { publicKey, pem }) {
  const backend = gitHttpBackend(root);
  const isApp = ({ authorization = "" }) => {
    const [header, claims, signature] = authorization.replace(/^Bearer /, "").split(".");
    if (
      !signature ||
      !verify("sha256", Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, "base64url"))
    )
      return false;
    const { iss, iat, exp } = JSON.parse(Buffer.from(claims, "base64url").toString());
    const now = Date.now() / 1000;
    return iss === "7" && iat <= now && exp > now && exp <= now + 600;
  };
  const github = await serve(async (request, response) => {
    const { method, url, headers } = request;
    if (url.startsWith("/team/")) {
      const token = github.tokens.find(({ token }) => headers.authorization === basic("x-access-token", token));
      if (!token || Date.parse(token.expires_at) <= Date.now()) return response.writeHead(401).end();
      return backend(Object.assign(request, { url: url.slice("/team".length) }), response);
    }
    if (!headers["user-agent"]) return response.writeHead(403).end();
    if (!isApp(headers)) return response.writeHead(401).end();
    if (/^GET \/api\/v3\/repos\/team\/\w+\/installation$/.test(`${method} ${url}`)) return response.end('{"id":42}');
    if (`${method} ${url}` !== "POST /api/v3/app/installations/42/access_tokens") return response.writeHead(404).end();
    const { permissions } = JSON.parse(Buffer.concat(await request.toArray()).toString());
    const issued = {
      token: `ghs_${randomUUID()}`,
      expires_at: new Date(Date.now() + 3_600_000).toISOString(),
      permissions,
    };
    github.tokens.push(issued);
    response.writeHead(201).end(JSON.stringify(issued));
  });
  return Object.assign(github, {
    tokens: [],
    secret: { githubAppID: "7\n", githubAppInstallationID: "42", githubAppPrivateKey: pem },
  });
}
