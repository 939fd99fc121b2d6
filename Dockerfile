# The controller's image. `make image` gathers `root`: kadenz, helm, kustomize, ssh, the libraries
# that they load, and the certificate authorities.
FROM scratch
COPY root/ /
ENV PATH=/usr/local/bin HOME=/tmp
USER 65532:65532
ENTRYPOINT ["kadenz"]
CMD ["controller"]
