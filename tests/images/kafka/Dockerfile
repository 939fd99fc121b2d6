# Stands in for apache/kafka where no registry is reachable: the same jars in the same folder.
FROM debian:bookworm-slim
COPY java /opt/java/openjdk
COPY libs /opt/kafka/libs
ENV PATH=/opt/java/openjdk/bin:/usr/local/bin:/usr/bin:/bin
# jlink leaves out the class archive with which a stock runtime starts.
RUN java -Xshare:dump
USER 1000
