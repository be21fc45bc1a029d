<!-- A pair with a plain bundle, a promotable one, and an address that follows the promoted replica. -->
<cib validate-with="pacemaker-3.9" have-quorum="1" dc-uuid="1"><configuration>
<crm_config><cluster_property_set id="cib-bootstrap-options"><nvpair id="fencing" name="stonith-enabled" value="false"/></cluster_property_set></crm_config>
<nodes><node id="1" uname="n1"/><node id="2" uname="n2"/></nodes>
<resources>
  <bundle id="proxy"><docker image="haproxy" replicas="2" network="host" options="--user=root"/></bundle>
  <bundle id="db">
    <podman image="redis" replicas="2" promoted-max="1" network="host"/>
    <network control-port="3124"/>
    <meta_attributes id="db-meta"><nvpair id="db-target" name="container-attribute-target" value="host"/></meta_attributes>
    <primitive id="redis" class="ocf" provider="heartbeat" type="redis"/>
  </bundle>
  <primitive id="ip" class="ocf" provider="heartbeat" type="Dummy"/>
</resources>
<constraints>
  <rsc_colocation id="with" rsc="ip" with-rsc="db" with-rsc-role="Promoted" score="INFINITY"/>
  <rsc_order id="after" first="db" first-action="promote" then="ip" then-action="start"/>
</constraints>
</configuration><status>
<node_state id="1" uname="n1" in_ccm="true" crmd="online" join="member" expected="member">
  <transient_attributes id="1"><instance_attributes id="status-1"><nvpair id="score-1" name="master-redis" value="5"/></instance_attributes></transient_attributes>
  <lrm><lrm_resources>
    <lrm_resource id="proxy-docker-0" class="ocf" provider="heartbeat" type="docker">
      <lrm_rsc_op id="proxy-docker-0_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
    <lrm_resource id="db-podman-0" class="ocf" provider="heartbeat" type="podman">
      <lrm_rsc_op id="db-podman-0_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
    <lrm_resource id="db-0" class="ocf" provider="pacemaker" type="remote" container="db-podman-0">
      <lrm_rsc_op id="db-0_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
  </lrm_resources></lrm>
</node_state>
<node_state id="2" uname="n2" in_ccm="true" crmd="online" join="member" expected="member">
  <transient_attributes id="2"><instance_attributes id="status-2"><nvpair id="score-2" name="master-redis" value="10"/></instance_attributes></transient_attributes>
  <lrm><lrm_resources>
    <lrm_resource id="proxy-docker-1" class="ocf" provider="heartbeat" type="docker">
      <lrm_rsc_op id="proxy-docker-1_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
    <lrm_resource id="db-podman-1" class="ocf" provider="heartbeat" type="podman">
      <lrm_rsc_op id="db-podman-1_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
    <lrm_resource id="db-1" class="ocf" provider="pacemaker" type="remote" container="db-podman-1">
      <lrm_rsc_op id="db-1_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
    <lrm_resource id="ip" class="ocf" provider="heartbeat" type="Dummy">
      <lrm_rsc_op id="ip_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
  </lrm_resources></lrm>
</node_state>
<node_state id="db-0" uname="db-0" remote_node="true" in_ccm="true">
  <lrm><lrm_resources>
    <lrm_resource id="redis" class="ocf" provider="heartbeat" type="redis">
      <lrm_rsc_op id="redis_last_0" operation="start" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
  </lrm_resources></lrm>
</node_state>
<node_state id="db-1" uname="db-1" remote_node="true" in_ccm="true">
  <lrm><lrm_resources>
    <lrm_resource id="redis" class="ocf" provider="heartbeat" type="redis">
      <lrm_rsc_op id="redis_last_0" operation="promote" call-id="2" rc-code="0" op-status="0" interval="0" transition-key="1:1:0:x"/>
    </lrm_resource>
  </lrm_resources></lrm>
</node_state>
</status></cib>
