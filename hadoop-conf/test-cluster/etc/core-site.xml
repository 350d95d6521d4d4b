<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- scripts/with-hadoop copies this folder, filling in a temporary folder and free ports. -->
  <property><name>fs.defaultFS</name><value>hdfs://127.0.0.1:@NAMENODE_PORT@</value></property>
  <property><name>hadoop.tmp.dir</name><value>@RUN@/data</value></property>

  <!-- The daemons start together, and wait for each other. -->
  <property><name>ipc.client.connect.retry.interval</name><value>200</value></property>
  <property><name>ipc.client.connect.max.retries</name><value>100</value></property>
</configuration>
