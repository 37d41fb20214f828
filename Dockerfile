# docker build -t berth:0.1.0 --build-arg GIT_COMMIT=$(git rev-parse HEAD) .
ARG NODE_IMAGE=node:24.16.0-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
RUN npm run build && chmod +x dist/cli/bin.js
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund
ARG GIT_COMMIT=
RUN npm pkg set "buildDate=$(date -u +%Y-%m-%dT%H:%M:%SZ)" ${GIT_COMMIT:+"gitHead=$GIT_COMMIT"}

FROM ${NODE_IMAGE}
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json ./
COPY --from=build /app/dist dist
COPY LICENSE ./
COPY crds crds
RUN chmod -R a+rX crds package.json && ln -s /app/dist/cli/bin.js /usr/local/bin/berth
# Berth writes no file. The user is a number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 8081 8443 9443
ENTRYPOINT ["berth"]
CMD ["controller"]
