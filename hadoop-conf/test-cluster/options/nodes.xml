<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Added to each site file by `with-hadoop` for several nodes. A dead one is soon noticed. -->
  <property><name>yarn.nm.liveness-monitor.expiry-interval-ms</name><value>9000</value></property>
  <property><name>dfs.namenode.heartbeat.recheck-interval</name><value>10000</value></property>
  <property><name>yarn.client.nodemanager-connect.max-wait-ms</name><value>1000</value></property>
  <property>
    <name>yarn.client.nodemanager-connect.retry-interval-ms</name>
    <value>500</value>
  </property>
  <property><name>ipc.client.connect.max.retries</name><value>10</value></property>
  <property><name>mapreduce.reduce.shuffle.fetch.retry.enabled</name><value>false</value></property>
  <property><name>mapreduce.reduce.shuffle.connect.timeout</name><value>5000</value></property>
  <property><name>yarn.resourcemanager.am.max-attempts</name><value>4</value></property>
  <property><name>mapreduce.am.max-attempts</name><value>4</value></property>
  <property><name>mapreduce.map.maxattempts</name><value>4</value></property>
  <property><name>mapreduce.reduce.maxattempts</name><value>4</value></property>
  <property>
    <name>mapreduce.client.submit.file.replication</name>
    <value>@REPLICAS@</value>
  </property>

  <!-- A job's tasks are spread over the nodes. -->
  <property>
    <name>yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled</name>
    <value>false</value>
  </property>
</configuration>
