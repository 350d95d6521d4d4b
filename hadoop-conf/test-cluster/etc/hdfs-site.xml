<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>dfs.namenode.http-address</name><value>127.0.0.1:0</value></property>
  <property><name>dfs.datanode.hostname</name><value>127.0.0.${env.NODE:-1}</value></property>
  <property><name>dfs.datanode.address</name><value>127.0.0.${env.NODE:-1}:0</value></property>
  <property><name>dfs.datanode.ipc.address</name><value>127.0.0.${env.NODE:-1}:0</value></property>
  <property><name>dfs.datanode.http.address</name><value>127.0.0.${env.NODE:-1}:0</value></property>

  <!-- Small files, and data that nobody keeps. -->
  <property><name>dfs.replication</name><value>@REPLICAS@</value></property>
  <property><name>dfs.heartbeat.interval</name><value>1s</value></property>
  <property><name>dfs.namenode.fs-limits.min-block-size</name><value>1024</value></property>
  <property><name>dfs.namenode.edits.noeditlogchannelflush</name><value>true</value></property>
</configuration>
