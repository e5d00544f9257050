FROM node:24-bookworm-slim AS build
WORKDIR /opt/fleetsync
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts
RUN node scripts/download-renderers.js /opt/renderers

FROM node:24-bookworm-slim
# kustomize runs git for remote bases, and tini reaps what such programs leave behind. ssh-keygen checks SSH
# signatures, and runs only as a user who is in /etc/passwd.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git openssh-client tini \
  && useradd --uid 65532 --no-create-home --home-dir /tmp --shell /usr/sbin/nologin fleetsync \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/fleetsync
COPY --from=build /opt/renderers /usr/local/bin
COPY --from=build /opt/fleetsync/node_modules node_modules
COPY --from=build /opt/fleetsync/dist dist
COPY bin bin
COPY deploy deploy
COPY package.json LICENSE ./
RUN ln -s /opt/fleetsync/bin/fleetsync.js /usr/local/bin/fleetsync
ENV HOME=/tmp
# A number, so that the kubelet can check runAsNonRoot. Any other user works too, as OpenShift needs.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tini", "--", "fleetsync"]
