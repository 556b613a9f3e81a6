<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.sinkhost</groupId>
  <artifactId>sinkhost-flink</artifactId>
  <version>1.0.0</version>
  <description>Makes every sinkhost connector a sink of Apache Flink.</description>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2026-01-01T00:00:00Z</project.build.outputTimestamp>
    <flink.version>2.3.0</flink.version>
    <grpc.version>1.85.1</grpc.version>
    <protobuf.version>4.36.2</protobuf.version>
  </properties>

  <dependencies>
    <dependency><groupId>io.grpc</groupId><artifactId>grpc-netty-shaded</artifactId><version>${grpc.version}</version></dependency>
    <dependency><groupId>io.grpc</groupId><artifactId>grpc-protobuf</artifactId><version>${grpc.version}</version></dependency>
    <dependency><groupId>io.grpc</groupId><artifactId>grpc-stub</artifactId><version>${grpc.version}</version></dependency>
    <dependency><groupId>com.google.protobuf</groupId><artifactId>protobuf-java</artifactId><version>${protobuf.version}</version></dependency>

    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-streaming-java</artifactId><version>${flink.version}</version><scope>provided</scope></dependency>
    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-table-api-java-bridge</artifactId><version>${flink.version}</version><scope>provided</scope></dependency>
    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-table-runtime</artifactId><version>${flink.version}</version><scope>provided</scope></dependency>
  </dependencies>

  <build>
    <finalName>sinkhost-flink</finalName>
    <plugins>
      <plugin>
        <groupId>io.github.ascopes</groupId>
        <artifactId>protobuf-maven-plugin</artifactId>
        <version>3.10.3</version>
        <configuration>
          <protocVersion>${protobuf.version}</protocVersion>
          <sourceDirectories><sourceDirectory>${project.basedir}/../../proto</sourceDirectory></sourceDirectories>
          <ignoreProjectDependencies>true</ignoreProjectDependencies>
          <binaryMavenPlugins>
            <binaryMavenPlugin><groupId>io.grpc</groupId><artifactId>protoc-gen-grpc-java</artifactId><version>${grpc.version}</version></binaryMavenPlugin>
          </binaryMavenPlugins>
        </configuration>
        <executions><execution><goals><goal>generate</goal></goals></execution></executions>
      </plugin>
      <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.0</version>
        <configuration><compilerArgs><arg>-Xlint:all,-processing,-path</arg></compilerArgs></configuration>
      </plugin>
      <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.4</version></plugin>
      <plugin><artifactId>maven-jar-plugin</artifactId><version>3.4.2</version></plugin>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <createDependencyReducedPom>false</createDependencyReducedPom>
          <artifactSet>
            <excludes>
              <exclude>com.google.android:*</exclude>
              <exclude>com.google.api.grpc:*</exclude>
              <exclude>com.google.code.findbugs:*</exclude>
              <exclude>com.google.errorprone:*</exclude>
              <exclude>com.google.j2objc:*</exclude>
              <exclude>org.codehaus.mojo:*</exclude>
              <exclude>org.jspecify:*</exclude>
            </excludes>
          </artifactSet>
          <filters>
            <filter>
              <artifact>*:*</artifact>
              <!-- Native transports cannot be relocated, and the plain ones do without them. -->
              <excludes>
                <exclude>META-INF/native/**</exclude>
                <exclude>META-INF/native-image/**</exclude>
                <exclude>META-INF/maven/**</exclude>
                <exclude>META-INF/versions/**</exclude>
                <exclude>META-INF/INDEX.LIST</exclude>
                <exclude>META-INF/MANIFEST.MF</exclude>
                <exclude>**/*.proto</exclude>
              </excludes>
            </filter>
          </filters>
          <relocations>
            <relocation><pattern>io.grpc</pattern><shadedPattern>io.sinkhost.shaded.io.grpc</shadedPattern></relocation>
            <relocation><pattern>io.perfmark</pattern><shadedPattern>io.sinkhost.shaded.io.perfmark</shadedPattern></relocation>
            <relocation><pattern>com.google</pattern><shadedPattern>io.sinkhost.shaded.com.google</shadedPattern></relocation>
          </relocations>
          <transformers><transformer implementation="org.apache.maven.plugins.shade.resource.ServicesResourceTransformer"/></transformers>
        </configuration>
        <executions><execution><phase>package</phase><goals><goal>shade</goal></goals></execution></executions>
      </plugin>
    </plugins>
  </build>
</project>
