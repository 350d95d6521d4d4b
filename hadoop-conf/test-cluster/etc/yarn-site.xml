<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>yarn.resourcemanager.hostname</name><value>127.0.0.1</value></property>
  <property><name>yarn.resourcemanager.address</name><value>127.0.0.1:@YARN_PORT@</value></property>
  <property>
    <name>yarn.resourcemanager.scheduler.address</name>
    <value>127.0.0.1:@SCHEDULER_PORT@</value>
  </property>
  <property>
    <name>yarn.resourcemanager.resource-tracker.address</name>
    <value>127.0.0.1:@TRACKER_PORT@</value>
  </property>
  <property><name>yarn.resourcemanager.admin.address</name><value>127.0.0.1:0</value></property>
  <property>
    <name>yarn.resourcemanager.webapp.address</name>
    <value>127.0.0.1:@YARN_WEB_PORT@</value>
  </property>
  <property><name>yarn.nodemanager.hostname</name><value>127.0.0.${env.NODE:-1}</value></property>
  <property>
    <name>yarn.nodemanager.localizer.address</name>
    <value>127.0.0.${env.NODE:-1}:0</value>
  </property>
  <property>
    <name>yarn.nodemanager.webapp.address</name>
    <value>127.0.0.${env.NODE:-1}:0</value>
  </property>
  <property>
    <name>yarn.node-attribute.fs-store.root-dir</name>
    <value>file://@RUN@/data/node-attributes</value>
  </property>

  <!-- A container that outgrows its memory is killed, as on a production cluster. -->
  <property><name>yarn.nodemanager.resource.memory-mb</name><value>6144</value></property>
  <property><name>yarn.scheduler.minimum-allocation-mb</name><value>256</value></property>
  <property><name>yarn.scheduler.maximum-allocation-mb</name><value>4096</value></property>
  <property><name>yarn.nodemanager.vmem-check-enabled</name><value>false</value></property>
  <property><name>yarn.nodemanager.disk-health-checker.enable</name><value>false</value></property>
  <property><name>yarn.nodemanager.aux-services</name><value>mapreduce_shuffle</value></property>
  <property>
    <name>yarn.nodemanager.env-whitelist</name>
    <value>JAVA_HOME,HADOOP_HOME,HADOOP_CONF_DIR,PATH,LANG,LD_PRELOAD,NODE,AWS_EC2_METADATA_DISABLED</value>
  </property>

  <!-- Task logs stay in $HADOOP_LOG_DIR/userlogs, and `yarn logs` finds them on HDFS too. -->
  <property><name>yarn.nodemanager.log-dirs</name><value>@RUN@/logs/userlogs</value></property>
  <property><name>yarn.log-aggregation-enable</name><value>true</value></property>
  <property><name>yarn.log-aggregation.enable-local-cleanup</name><value>false</value></property>

  <!-- Short waits, for small jobs. -->
  <property><name>yarn.resourcemanager.connect.retry-interval.ms</name><value>200</value></property>
  <property><name>yarn.resourcemanager.connect.max-wait.ms</name><value>60000</value></property>
  <property>
    <name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name>
    <value>100</value>
  </property>
  <property>
    <name>yarn.client.application-client-protocol.poll-interval-ms</name>
    <value>50</value>
  </property>
</configuration>
