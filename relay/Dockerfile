# From the repository's root: npm run build && docker build -f relay/Dockerfile -t joinery-relay dist
FROM node:22.22.3-alpine
COPY relay.mjs /app/relay.mjs
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["node", "/app/relay.mjs"]
