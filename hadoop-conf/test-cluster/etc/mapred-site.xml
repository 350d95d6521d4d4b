<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
  <property>
    <name>mapreduce.application.classpath</name>
    <value>$HADOOP_CONF_DIR,$HADOOP_HOME/lib/*</value>
  </property>
  <property><name>mapreduce.shuffle.port</name><value>0</value></property>
  <property>
    <name>mapreduce.jobhistory.address</name>
    <value>127.0.0.1:@HISTORY_PORT@</value>
  </property>
  <property><name>mapreduce.jobhistory.admin.address</name><value>127.0.0.1:0</value></property>
  <property><name>mapreduce.jobhistory.webapp.address</name><value>127.0.0.1:0</value></property>

  <!-- Small JVMs. The admin options still apply when a job sets its own. -->
  <property>
    <name>yarn.app.mapreduce.am.admin-command-opts</name>
    <value>@@RUN@/hadoop/etc/jvm.options</value>
  </property>
  <property>
    <name>mapreduce.admin.map.child.java.opts</name>
    <value>@@RUN@/hadoop/etc/jvm.options</value>
  </property>
  <property>
    <name>mapreduce.admin.reduce.child.java.opts</name>
    <value>@@RUN@/hadoop/etc/jvm.options</value>
  </property>
  <property><name>yarn.app.mapreduce.am.resource.mb</name><value>512</value></property>
  <property><name>yarn.app.mapreduce.am.command-opts</name><value>-Xmx256m</value></property>
  <property><name>mapreduce.map.memory.mb</name><value>1024</value></property>
  <property><name>mapreduce.reduce.memory.mb</name><value>1024</value></property>
  <property><name>mapreduce.task.io.sort.mb</name><value>16</value></property>

  <!-- Short waits and few attempts, for small jobs. -->
  <property>
    <name>yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms</name>
    <value>100</value>
  </property>
  <property><name>mapreduce.client.completion.pollinterval</name><value>100</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>100</value></property>
  <property><name>mapreduce.client.submit.file.replication</name><value>1</value></property>
  <property><name>mapreduce.job.reduce.slowstart.completedmaps</name><value>1.0</value></property>
  <property><name>mapreduce.map.speculative</name><value>false</value></property>
  <property><name>mapreduce.reduce.speculative</name><value>false</value></property>
  <property><name>mapreduce.map.maxattempts</name><value>2</value></property>
  <property><name>mapreduce.reduce.maxattempts</name><value>2</value></property>
</configuration>
