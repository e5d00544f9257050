# Has kustomize's `images` rewrite IMAGE_URI along with the container's own image.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
