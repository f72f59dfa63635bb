# From the project's root: docker build -f deploy/Dockerfile -t evalmesh .
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN node scripts/build.js && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY deploy/example example
RUN chmod +x dist/evalmesh.js \
  && ln -s /app/dist/evalmesh.js /usr/local/bin/evalmesh \
  && install -d -o 1000 -g 1000 -m 700 /keys
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["evalmesh"]
CMD ["--help"]
