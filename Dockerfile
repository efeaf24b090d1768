# docker build -t kubebilge:0.1.0 .
ARG BASE=node:24-slim

FROM ${BASE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
# An offline build mounts node_modules here.
RUN [ -d node_modules ] || npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/image.mjs /image

FROM scratch
COPY --from=build /image/runtime /
COPY --from=build /image/app /
ENV PATH=/usr/local/bin OPENSSL_CONF=/dev/null
LABEL org.opencontainers.image.title=bilge org.opencontainers.image.licenses=Apache-2.0
USER 65532:65532
ENTRYPOINT ["bilge"]
