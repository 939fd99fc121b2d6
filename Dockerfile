# The controller's image. `make image` gathers `root`: kadenz, helm and the libraries that they load.
FROM scratch
COPY root/ /
ENV PATH=/usr/local/bin HOME=/tmp
USER 65532:65532
ENTRYPOINT ["kadenz"]
CMD ["controller"]
