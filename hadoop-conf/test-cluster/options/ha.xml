<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Added to each site file by `with-hadoop` for two name nodes, which share a folder of edits. -->
  <property><name>dfs.nameservices</name><value>pair</value></property>
  <property><name>dfs.ha.namenodes.pair</name><value>1,2</value></property>
  <property><name>dfs.ha.namenode.id</name><value>${env.NODE:-1}</value></property>
  <property>
    <name>dfs.namenode.rpc-address.pair.1</name>
    <value>127.0.0.1:@NAMENODE_PORT@</value>
  </property>
  <property>
    <name>dfs.namenode.rpc-address.pair.2</name>
    <value>127.0.0.1:@STANDBY_PORT@</value>
  </property>
  <property><name>dfs.namenode.http-address.pair.1</name><value>127.0.0.1:0</value></property>
  <property><name>dfs.namenode.http-address.pair.2</name><value>127.0.0.1:0</value></property>
  <property>
    <name>dfs.namenode.shared.edits.dir</name>
    <value>file://@RUN@/data/edits</value>
  </property>
  <property><name>dfs.ha.standby.checkpoints</name><value>false</value></property>
  <property>
    <name>dfs.client.failover.proxy.provider.pair</name>
    <value>org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider</value>
  </property>
</configuration>
