<?xml version="1.0" encoding="UTF-8"?>
<!-- Flink's own test suite for sinks. Its libraries stay off the class path of the other tests. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.sinkhost</groupId>
  <artifactId>flink-suite</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-connector-test-utils</artifactId><version>2.3.0</version>
      <exclusions>
        <exclusion><groupId>org.testcontainers</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.flink</groupId><artifactId>flink-statebackend-rocksdb</artifactId></exclusion>
        <exclusion><groupId>org.apache.flink</groupId><artifactId>flink-statebackend-forst</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
