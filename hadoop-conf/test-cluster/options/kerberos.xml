<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Added to each site file by `with-hadoop` for Kerberos. The daemons share one principal. -->
  <property><name>hadoop.security.authentication</name><value>kerberos</value></property>
  <property><name>hadoop.security.authorization</name><value>true</value></property>
  <property><name>hadoop.rpc.protection</name><value>privacy</value></property>
  <property><name>dfs.block.access.token.enable</name><value>true</value></property>
  <property><name>dfs.data.transfer.protection</name><value>privacy</value></property>
  <property>
    <name>dfs.encrypt.data.transfer.cipher.suites</name>
    <value>AES/CTR/NoPadding</value>
  </property>
  <property>
    <name>dfs.namenode.kerberos.principal</name>
    <value>hadoop/localhost@TEST</value>
  </property>
  <property><name>dfs.namenode.keytab.file</name><value>@RUN@/hadoop.keytab</value></property>
  <property>
    <name>dfs.datanode.kerberos.principal</name>
    <value>hadoop/localhost@TEST</value>
  </property>
  <property><name>dfs.datanode.keytab.file</name><value>@RUN@/hadoop.keytab</value></property>
  <property>
    <name>yarn.resourcemanager.principal</name>
    <value>hadoop/localhost@TEST</value>
  </property>
  <property><name>yarn.resourcemanager.keytab</name><value>@RUN@/hadoop.keytab</value></property>
  <property><name>yarn.nodemanager.principal</name><value>hadoop/localhost@TEST</value></property>
  <property><name>yarn.nodemanager.keytab</name><value>@RUN@/hadoop.keytab</value></property>
  <property>
    <name>mapreduce.jobhistory.principal</name>
    <value>hadoop/localhost@TEST</value>
  </property>
  <property><name>mapreduce.jobhistory.keytab</name><value>@RUN@/hadoop.keytab</value></property>

  <!-- The web pages are left without TLS. -->
  <property><name>ignore.secure.ports.for.testing</name><value>true</value></property>

  <!-- Folders that a user who is not the superuser can reach. -->
  <property><name>yarn.app.mapreduce.am.staging-dir</name><value>/staging</value></property>
  <property>
    <name>mapreduce.jobhistory.intermediate-done-dir</name>
    <value>/history-new</value>
  </property>
  <property><name>mapreduce.jobhistory.done-dir</name><value>/history</value></property>
</configuration>
