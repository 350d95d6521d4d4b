<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- scripts/with-hadoop copies this folder, filling in a temporary folder and free ports. -->
  <property><name>fs.defaultFS</name><value>@HDFS@</value></property>
  <property><name>hadoop.tmp.dir</name><value>@RUN@/data/${env.NODE:-1}</value></property>

  <!-- The daemons start together, and wait for each other. -->
  <property><name>ipc.client.connect.retry.interval</name><value>200</value></property>
  <property><name>ipc.client.connect.max.retries</name><value>100</value></property>

  <!-- S3A has no store until a job names one, and never asks for an instance's credentials. -->
  <property><name>fs.s3a.endpoint</name><value>http://127.0.0.1:@CLOSED_PORT@</value></property>
  <property><name>fs.s3a.endpoint.region</name><value>us-east-1</value></property>
  <property><name>fs.s3a.path.style.access</name><value>true</value></property>
  <property>
    <name>fs.s3a.aws.credentials.provider</name>
    <value>org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider</value>
  </property>
  <property><name>fs.s3a.ssl.channel.mode</name><value>default_jsse_with_gcm</value></property>

  <!-- A mount table, for viewfs://mounts/linked. -->
  <property>
    <name>fs.viewfs.mounttable.mounts.link./linked</name>
    <value>@HDFS@/tests</value>
  </property>
</configuration>
