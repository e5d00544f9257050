import { gitHttpBackend, startGitServer } from "../../src/sandbox/git-server.ts";

/**
 * Real `git http-backend`, with each request recorded in `requests` as a `greeting`, `refs` or `fetch`, along with the
 * size of its answer. Setting `intercept` to a function that returns true answers in Git's place.
 */
export async function startGitHost(root) {
  const backend = gitHttpBackend(root);
  const server = await startGitServer(root, async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const type = request.method === "GET" ? "greeting" : body.includes("command=ls-refs") ? "refs" : "fetch";
    const seen = { repository: request.url.split("/")[1], type, bytes: 0 };
    host.requests.push(seen);
    const write = response.write.bind(response);
    response.write = (chunk, ...rest) => {
      seen.bytes += chunk.length;
      return write(chunk, ...rest);
    };
    if (await host.intercept?.(seen, response, request)) return;
    backend(
      { url: request.url, method: request.method, headers: request.headers, pipe: (input) => input.end(body) },
      response,
    );
  });
  const host = {
    ...server,
    requests: [],
    intercept: undefined,
    seen: (repository, type) => host.requests.filter((each) => each.repository === repository && each.type === type),
  };
  return host;
}
