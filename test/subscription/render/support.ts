import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { FolderTree } from "../../../src/channel/local/folder-tree.ts";
import { Repository } from "../../../src/sandbox/repository.ts";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { renderSpecOf } from "../../../src/subscription/render/render-spec.ts";
import { Renderer } from "../../../src/subscription/render/renderer.ts";
import { configMap, subscription, yaml } from "../../support/manifests.ts";

export const link = (target) => ({ target });
export const manifest = (...args) => yaml(configMap(...args));

/** A repository's files on disk, gone when the test ends. A name that starts with "../" lies beside the repository. */
export function folderOf(files) {
  const parent = mkdtempSync(join(tmpdir(), "fleetsync-test-"));
  onTestFinished(() => rmSync(parent, { recursive: true, force: true }));
  const path = join(parent, "repository");
  mkdirSync(path);
  const write = (changes) => {
    for (const [name, content] of Object.entries(changes)) {
      if (!content?.target) {
        Repository.prototype.write.call({ path }, { [name]: content });
        continue;
      }
      mkdirSync(dirname(join(path, name)), { recursive: true });
      symlinkSync(content.target, join(path, name));
    }
  };
  write(files);
  return { path, parent, write };
}

/** With `spec` or `labels` it renders for the Subscription team/shop, and otherwise for none. */
export function project(files, { path = "app", spec, labels, name = "shop", environment, ...flags } = {}) {
  const folder = folderOf(files);
  const renderSpec =
    spec || labels ? renderSpecOf(subscription(name, "source", { path, namespace: "team", spec, labels })) : { path };
  const renderer = new Renderer(renderSpec, environment ?? offlineEnvironment(flags));
  return {
    ...folder,
    render(changes = {}) {
      folder.write(changes);
      return renderer.render(new FolderTree(folder.path));
    },
  };
}

export const render = (files, options) => project(files, options).render();

export function objectsOf(rendering) {
  expect(rendering.problem?.message).toBeUndefined();
  return rendering.manifests.map(({ object }) => object);
}

export const objects = async (files, options) => objectsOf(await render(files, options));
export const names = async (files, options) => (await objects(files, options)).map(({ metadata }) => metadata.name);
export const problem = async (files, options) => (await render(files, options)).problem?.message;

export const chart = (templates, { folder = "app", files = {}, ...metadata } = {}) => ({
  [`${folder}/Chart.yaml`]: yaml({ apiVersion: "v2", name: "web", version: "1.0.0", ...metadata }),
  ...Object.fromEntries(Object.entries(templates).map(([name, text]) => [`${folder}/templates/${name}.yaml`, text])),
  ...Object.fromEntries(Object.entries(files).map(([name, text]) => [`${folder}/${name}`, text])),
});

/** Serves the given bodies by path on loopback, and records every request. */
export async function serve(bodies = {}, otherwise = 404) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.writeHead(request.url in bodies ? 200 : otherwise).end(bodies[request.url]);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));
  return { url: `http://127.0.0.1:${server.address().port}`, requests, bodies };
}
