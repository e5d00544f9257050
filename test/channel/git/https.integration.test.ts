import { beforeAll, describe, expect, test, vi } from "vitest";
import { networkLimits } from "../../../src/channel/network/limits.ts";
import { createAuthority } from "../../../src/sandbox/certificates.ts";
import { gitHttpBackend } from "../../../src/sandbox/git-server.ts";
import { basic, lower, useFixtures } from "../support/fixtures.ts";
import { requiring, serve, startProxy } from "../support/servers.ts";

const fixtures = useFixtures();
const files = { a: "1" };
const secret = { user: "ann", accessToken: "hunter2" };
const authority = await createAuthority("test");
const identity = await authority.issue("CN=server");
const settings = { caCerts: authority.cert };
const backend = (request, response) => gitHttpBackend(fixtures.git.root)(request, response);
let name = "";

beforeAll(async () => {
  name = (await fixtures.repository(files)).name;
});

const redirectTo =
  (url, status = 301) =>
  (request, response) =>
    response.writeHead(status, { Location: url + request.url }).end();

test("a token is taken from the Secret or the URL, and is in no message", async () => {
  const { url } = await serve(requiring(basic("ann", "hunter2"), backend));
  expect(await fixtures.read(`${url}/${name}`, { secret })).toEqual(files);
  expect(await fixtures.read(`${url.replace("//", "//ann:hunter%32@")}/${name}`)).toEqual(files);
  await expect(fixtures.read(`${url.replace("//", "//ann:hunter3@")}/${name}`)).rejects.toThrow(
    new RegExp(`^cannot read ${url}/${name}: it needs credentials, or refused those given \\(HTTP 401\\)$`),
  );
});

describe("TLS", () => {
  test("one Channel's authority or lack of checks is not another's", async () => {
    const url = `${(await serve(backend, identity)).url}/${name}`;
    expect(await fixtures.read(url, { settings })).toEqual(files);
    expect(await fixtures.read(url, { insecureSkipVerify: true })).toEqual(files);
    await expect(fixtures.read(url)).rejects.toThrow(/put its authority in caCerts/);
    const other = { caCerts: (await createAuthority("other")).cert };
    await expect(fixtures.read(url, { settings: other })).rejects.toThrow(/caCerts/);
    await expect(fixtures.read(url, { settings: { caCerts: "oops" } })).rejects.toThrow(/must hold PEM/);
  });

  test("a client certificate is presented to the Channel's own origin alone", async () => {
    const { cert: clientCert, key: clientKey } = await authority.issue("CN=client");
    const options = { settings, secret: { clientCert, clientKey } };
    const asking = { ...identity, ca: authority.cert, requestCert: true };
    const strict = await serve(backend, asking);
    expect(await fixtures.read(`${strict.url}/${name}`, options)).toEqual(files);
    await expect(fixtures.read(`${strict.url}/${name}`, { settings })).rejects.toMatchObject({ reason: "FetchFailed" });
    const mismatched = { secret: { clientCert, clientKey: identity.key } };
    await expect(fixtures.read(`${strict.url}/${name}`, mismatched)).rejects.toThrow(
      /clientCert and clientKey must be/,
    );

    const elsewhere = await serve(backend, { ...asking, rejectUnauthorized: false });
    const home = await serve(redirectTo(elsewhere.url), asking);
    expect(await fixtures.read(`${home.url}/${name}`, options)).toEqual(files);
    expect([...home.requests, ...elsewhere.requests].map(({ client }) => client)).toEqual(["client", ...Array(3)]);
  });
});

describe("redirects", () => {
  test("keep credentials within the origin, and drop them beyond it", async () => {
    const moved = await serve(
      requiring(basic("ann", "hunter2"), (request, response) => {
        if (!request.url.startsWith("/old")) return backend(request, response);
        response.writeHead(302, { Location: request.url.replace("old", name) }).end();
      }),
    );
    expect(await fixtures.read(`${moved.url}/old`, { secret })).toEqual(files);

    const elsewhere = await serve(backend);
    expect(await fixtures.read(`${(await serve(redirectTo(elsewhere.url))).url}/${name}`, { secret })).toEqual(files);
    expect(new Set(elsewhere.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
  });

  test("never leave HTTPS, nor go on for ever", async () => {
    const downgrade = await serve(redirectTo(fixtures.git.url), identity);
    await expect(fixtures.read(`${downgrade.url}/${name}`, { settings })).rejects.toThrow(/away from HTTPS/);
    await expect(fixtures.read(`${(await serve(redirectTo(""))).url}/${name}`)).rejects.toThrow(/too many times/);
  });
});

describe("proxies", () => {
  function setProxies(values) {
    for (const key of ["http_proxy", "https_proxy", "all_proxy", "no_proxy"]) {
      vi.stubEnv(key, undefined);
      vi.stubEnv(key.toUpperCase(), values[key.toUpperCase()]);
    }
  }

  test("HTTPS is tunnelled with the Channel's own TLS settings, and its token stays inside", async () => {
    const proxy = await startProxy();
    const { url, port } = await serve(requiring(basic("ann", "hunter2"), backend), identity);
    setProxies({ HTTPS_PROXY: `pat:word@127.0.0.1:${proxy.port}` });
    expect(await fixtures.read(`${url}/${name}`, { secret, settings })).toEqual(files);
    await expect(fixtures.read(`${url}/${name}`, { secret })).rejects.toThrow(/caCerts/);
    expect(proxy.requests[0]).toMatchObject({
      url: `127.0.0.1:${port}`,
      headers: { "proxy-authorization": basic("pat", "word") },
    });
    expect(proxy.requests[0].headers.authorization).toBeUndefined();
  });

  test("plain HTTP is forwarded, unless NO_PROXY names the host", async () => {
    const proxy = await startProxy();
    setProxies({ HTTP_PROXY: proxy.url, NO_PROXY: "example.test,127.0.0.1" });
    await fixtures.read(`${fixtures.git.url}/${name}`);
    expect(proxy.requests).toEqual([]);
    setProxies({ HTTP_PROXY: proxy.url });
    expect(await fixtures.read(`${fixtures.git.url}/${name}`, { secret })).toEqual(files);
    expect(proxy.requests).toHaveLength(3);
  });

  test("a proxy that never opens the tunnel times out", async () => {
    const proxy = Object.assign(await startProxy(), { isHung: true });
    setProxies({ HTTPS_PROXY: proxy.url });
    lower(networkLimits, { idleMilliseconds: 200 });
    await expect(fixtures.read(`${(await serve(backend, identity)).url}/${name}`)).rejects.toThrow(/no answer within/);
  });
});
