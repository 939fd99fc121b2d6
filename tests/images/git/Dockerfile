# A git server over SSH. `scripts/e2e.sh` gathers `root`: sshd, git and a shell.
FROM scratch
COPY root/ /
ENV PATH=/usr/local/bin
USER 1000:1000
ENTRYPOINT ["/usr/local/bin/sshd", "-D", "-e"]
