# Cordon beside LibreChat. Save this next to LibreChat's docker-compose.yml, as
# docker-compose.override.yaml. docs/container.md has the other steps, and says what it grants.
services:
  api: # LibreChat's own, which its file defines. CODEAPI_JWT_PRIVATE_KEY belongs in its .env.
    depends_on:
      - cordon
    environment:
      - LIBRECHAT_CODE_BASEURL=http://cordon:8750/v1
      - CODEAPI_AUTH_PROVIDER=librechat-jwt
      - CODEAPI_JWT_ALGORITHM=EdDSA
    networks:
      - default
      - cordon

  cordon:
    image: localhost/cordon:latest
    pull_policy: never
    restart: unless-stopped
    stop_grace_period: 1m
    pids_limit: -1 # podman has one of its own, which is too low for 16 jobs
    ulimits:
      core: 1 # keeps jobs from the host's crash logger
    cap_add:
      - SYS_ADMIN
      - NET_ADMIN
      - DAC_READ_SEARCH
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
    volumes:
      - cordon:/data
    networks: # not the default one, where LibreChat's database has no password
      - cordon

networks:
  cordon:

volumes:
  cordon:
