#!/bin/sh
# Writes the NATS passwords to .env beside this script, for compose and for kustomize. It never overwrites.
set -euC
umask 077
for role in ROUTE SYSTEM ADMIN ORCHESTRATOR AUDITOR; do
  # NATS would read a password that starts with a digit as a number.
  echo "NATS_${role}_PASSWORD=p$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done > "$(dirname "$0")/.env"
