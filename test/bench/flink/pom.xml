<?xml version="1.0" encoding="UTF-8"?>
<!-- Flink's JDBC connector, which the benchmark measures against. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.sinkhost</groupId>
  <artifactId>flink-jdbc</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-connector-jdbc-postgres</artifactId><version>4.1.0-2.2</version></dependency>
  </dependencies>
</project>
