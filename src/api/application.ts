import { z } from "zod";
import { defineKind } from "./kind.ts";
import { anyObject } from "./schema.ts";

export const applications = defineKind({
  group: "app.k8s.io",
  version: "v1beta1",
  kind: "Application",
  plural: "applications",
  shortNames: ["app"],
  namespaced: true,
  schema: z
    .object({ spec: anyObject.optional(), status: anyObject.optional() })
    .describe("Served so that manifests which include one can be applied. Nothing acts on it."),
});
