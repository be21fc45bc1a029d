<cib crm_feature_set="3.16.1" validate-with="pacemaker-3.9" epoch="10" num_updates="4" admin_epoch="0" have-quorum="1" dc-uuid="1" cib-last-written="Tue Nov 14 22:00:00 2023" update-origin="n1" update-client="cibadmin" update-user="root">
  <configuration>
    <crm_config>
      <cluster_property_set id="cib-bootstrap-options">
        <nvpair id="o1" name="stonith-enabled" value="true"/>
        <nvpair id="o2" name="cluster-infrastructure" value="corosync"/>
        <nvpair id="o3" name="dc-version" value="2.1.5"/>
      </cluster_property_set>
    </crm_config>
    <nodes>
      <node id="1" uname="n1">
        <instance_attributes id="n1-a">
          <nvpair id="n1-a-site" name="site" value="east"/>
        </instance_attributes>
      </node>
      <node id="2" uname="n2"/>
      <node id="3" uname="n3"/>
    </nodes>
    <resources>
      <template id="tpl" class="ocf" provider="heartbeat" type="Dummy">
        <instance_attributes id="tpl-i">
          <nvpair id="tpl-i-f" name="fake" value="t"/>
        </instance_attributes>
      </template>
      <primitive id="power" class="stonith" type="fence_dummy">
        <instance_attributes id="power-i">
          <nvpair id="power-h" name="pcmk_host_list" value="n1 n2 n3 r1"/>
        </instance_attributes>
      </primitive>
      <primitive id="web" class="ocf" provider="heartbeat" type="Dummy" description="the web">
        <instance_attributes id="web-i">
          <nvpair id="web-i-f" name="fake" value="x"/>
        </instance_attributes>
        <operations>
          <op id="web-m" name="monitor" interval="10s"/>
        </operations>
      </primitive>
      <primitive id="t1" template="tpl"/>
      <primitive id="off" class="ocf" provider="heartbeat" type="Dummy">
        <meta_attributes id="off-m">
          <nvpair id="off-m-r" name="target-role" value="Stopped"/>
        </meta_attributes>
      </primitive>
      <primitive id="r1" class="ocf" provider="pacemaker" type="remote"/>
      <primitive id="vm" class="ocf" provider="heartbeat" type="Dummy">
        <meta_attributes id="vm-m">
          <nvpair id="vm-m-n" name="remote-node" value="guest"/>
        </meta_attributes>
      </primitive>
      <group id="g">
        <primitive id="g1" class="ocf" provider="heartbeat" type="Dummy"/>
        <primitive id="g2" class="ocf" provider="heartbeat" type="Dummy"/>
      </group>
      <clone id="c">
        <primitive id="cp" class="ocf" provider="pacemaker" type="ping">
          <instance_attributes id="cp-i">
            <nvpair id="cp-i-h" name="host_list" value="192.0.2.1 192.0.2.2"/>
          </instance_attributes>
        </primitive>
      </clone>
      <clone id="u">
        <meta_attributes id="u-m">
          <nvpair id="u-m-u" name="globally-unique" value="true"/>
          <nvpair id="u-m-m" name="clone-max" value="2"/>
        </meta_attributes>
        <primitive id="up" class="ocf" provider="heartbeat" type="Dummy"/>
      </clone>
      <clone id="cg">
        <meta_attributes id="cg-m">
          <nvpair id="cg-m-m" name="clone-max" value="2"/>
        </meta_attributes>
        <group id="cgg">
          <primitive id="cg1" class="ocf" provider="heartbeat" type="Dummy"/>
          <primitive id="cg2" class="ocf" provider="heartbeat" type="Dummy"/>
        </group>
      </clone>
      <clone id="ms">
        <meta_attributes id="ms-m">
          <nvpair id="ms-m-p" name="promotable" value="true"/>
        </meta_attributes>
        <primitive id="db" class="ocf" provider="pacemaker" type="Stateful">
          <operations>
            <op id="db-m" name="monitor" interval="10s" role="Promoted"/>
            <op id="db-s" name="monitor" interval="11s" role="Unpromoted"/>
          </operations>
        </primitive>
      </clone>
      <bundle id="b">
        <docker image="img:1" replicas="2"/>
        <network ip-range-start="10.0.0.1"/>
        <primitive id="bp" class="ocf" provider="heartbeat" type="Dummy"/>
      </bundle>
    </resources>
    <constraints>
      <rsc_location id="l1" rsc="web" node="n1" score="100"/>
      <rsc_location id="l2" rsc="ms" node="r1" score="-INFINITY"/>
      <rsc_location id="l3" rsc="ms" node="n1" role="Promoted" score="100"/>
      <rsc_colocation id="co1" rsc="g" with-rsc="web" score="INFINITY"/>
      <rsc_colocation id="co2" rsc="web" with-rsc="ms" with-rsc-role="Promoted" score="50"/>
      <rsc_ticket id="tk" rsc="off" ticket="tA" loss-policy="stop"/>
    </constraints>
    <tags>
      <tag id="tg">
        <obj_ref id="web"/>
        <obj_ref id="g"/>
      </tag>
    </tags>
  </configuration>
  <status>
    <tickets>
      <ticket_state id="tB" granted="true" last-granted="1700000000"/>
    </tickets>
    <node_state id="1" uname="n1" in_ccm="true" crmd="online" join="member" expected="member">
      <transient_attributes id="1">
        <instance_attributes id="status-1">
          <nvpair id="status-1-.feature-set" name="#feature-set" value="3.16.1"/>
          <nvpair id="status-1-pingd" name="pingd" value="2"/>
          <nvpair id="status-1-master-db" name="master-db" value="10"/>
          <nvpair id="status-1-fail-count-web.monitor_10000" name="fail-count-web#monitor_10000" value="1"/>
          <nvpair id="status-1-last-failure-web.monitor_10000" name="last-failure-web#monitor_10000" value="1700000001"/>
        </instance_attributes>
      </transient_attributes>
      <lrm id="1">
        <lrm_resources>
          <lrm_resource id="web" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="web_last_failure_0" operation_key="web_monitor_10000" operation="monitor" interval="10000" call-id="1" rc-code="7" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="it is gone" last-rc-change="1700000001" exec-time="7" queue-time="0"/>
            <lrm_rsc_op id="web_last_0" operation_key="web_start_0" operation="start" interval="0" call-id="2" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000002" exec-time="14" queue-time="0"/>
            <lrm_rsc_op id="web_monitor_10000" operation_key="web_monitor_10000" operation="monitor" interval="10000" call-id="3" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000003" exec-time="21" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="g1" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="g1_last_0" operation_key="g1_start_0" operation="start" interval="0" call-id="4" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000004" exec-time="28" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="g2" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="g2_last_0" operation_key="g2_start_0" operation="start" interval="0" call-id="5" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000005" exec-time="35" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="cp" class="ocf" provider="pacemaker" type="ping">
            <lrm_rsc_op id="cp_last_0" operation_key="cp_start_0" operation="start" interval="0" call-id="6" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000006" exec-time="42" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="db" class="ocf" provider="pacemaker" type="Stateful">
            <lrm_rsc_op id="db_last_0" operation_key="db_promote_0" operation="promote" interval="0" call-id="7" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000007" exec-time="49" queue-time="0"/>
            <lrm_rsc_op id="db_monitor_10000" operation_key="db_monitor_10000" operation="monitor" interval="10000" call-id="8" rc-code="8" op-status="0" transition-key="1:1:8:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000008" exec-time="56" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="r1" class="ocf" provider="pacemaker" type="remote">
            <lrm_rsc_op id="r1_last_0" operation_key="r1_start_0" operation="start" interval="0" call-id="9" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000009" exec-time="63" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="off" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="off_last_0" operation_key="off_monitor_0" operation="monitor" interval="0" call-id="10" rc-code="7" op-status="0" transition-key="1:1:7:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000010" exec-time="70" queue-time="0"/>
          </lrm_resource>
        </lrm_resources>
      </lrm>
    </node_state>
    <node_state id="2" uname="n2" in_ccm="true" crmd="online" join="member" expected="member">
      <transient_attributes id="2">
        <instance_attributes id="status-2">
          <nvpair id="status-2-.feature-set" name="#feature-set" value="3.16.1"/>
          <nvpair id="status-2-pingd" name="pingd" value="1"/>
        </instance_attributes>
      </transient_attributes>
      <lrm id="2">
        <lrm_resources>
          <lrm_resource id="power" class="stonith" type="fence_dummy">
            <lrm_rsc_op id="power_last_0" operation_key="power_start_0" operation="start" interval="0" call-id="1" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000001" exec-time="7" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="cp" class="ocf" provider="pacemaker" type="ping">
            <lrm_rsc_op id="cp_last_0" operation_key="cp_start_0" operation="start" interval="0" call-id="2" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000002" exec-time="14" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="up:1" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="up:1_last_0" operation_key="up:1_start_0" operation="start" interval="0" call-id="3" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000003" exec-time="21" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="cg1" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="cg1_last_0" operation_key="cg1_start_0" operation="start" interval="0" call-id="4" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000004" exec-time="28" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="cg2" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="cg2_last_0" operation_key="cg2_start_0" operation="start" interval="0" call-id="5" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000005" exec-time="35" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="db" class="ocf" provider="pacemaker" type="Stateful">
            <lrm_rsc_op id="db_last_0" operation_key="db_start_0" operation="start" interval="0" call-id="6" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000006" exec-time="42" queue-time="0"/>
            <lrm_rsc_op id="db_monitor_11000" operation_key="db_monitor_11000" operation="monitor" interval="11000" call-id="7" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000007" exec-time="49" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="b-ip-10.0.0.1" class="ocf" provider="heartbeat" type="IPaddr2">
            <lrm_rsc_op id="b-ip-10.0.0.1_last_0" operation_key="b-ip-10.0.0.1_start_0" operation="start" interval="0" call-id="8" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000008" exec-time="56" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="b-docker-0" class="ocf" provider="heartbeat" type="docker">
            <lrm_rsc_op id="b-docker-0_last_0" operation_key="b-docker-0_start_0" operation="start" interval="0" call-id="9" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000009" exec-time="63" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="b-0" class="ocf" provider="pacemaker" type="remote">
            <lrm_rsc_op id="b-0_last_0" operation_key="b-0_start_0" operation="start" interval="0" call-id="10" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000010" exec-time="70" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="web" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="web_last_0" operation_key="web_stop_0" operation="stop" interval="0" call-id="11" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000011" exec-time="77" queue-time="0"/>
          </lrm_resource>
        </lrm_resources>
      </lrm>
    </node_state>
    <node_state id="3" uname="n3" in_ccm="true" crmd="online" join="member" expected="member">
      <transient_attributes id="3">
        <instance_attributes id="status-3">
          <nvpair id="status-3-.feature-set" name="#feature-set" value="3.16.1"/>
          <nvpair id="status-3-pingd" name="pingd" value="0"/>
        </instance_attributes>
      </transient_attributes>
      <lrm id="3">
        <lrm_resources>
          <lrm_resource id="t1" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="t1_last_0" operation_key="t1_start_0" operation="start" interval="0" call-id="1" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000001" exec-time="7" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="cp" class="ocf" provider="pacemaker" type="ping">
            <lrm_rsc_op id="cp_last_0" operation_key="cp_start_0" operation="start" interval="0" call-id="2" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000002" exec-time="14" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="up:0" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="up:0_last_0" operation_key="up:0_start_0" operation="start" interval="0" call-id="3" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000003" exec-time="21" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="cg1" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="cg1_last_0" operation_key="cg1_start_0" operation="start" interval="0" call-id="4" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000004" exec-time="28" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="cg2" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="cg2_last_0" operation_key="cg2_start_0" operation="start" interval="0" call-id="5" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000005" exec-time="35" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="db" class="ocf" provider="pacemaker" type="Stateful">
            <lrm_rsc_op id="db_last_0" operation_key="db_start_0" operation="start" interval="0" call-id="6" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000006" exec-time="42" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="b-ip-10.0.0.2" class="ocf" provider="heartbeat" type="IPaddr2">
            <lrm_rsc_op id="b-ip-10.0.0.2_last_0" operation_key="b-ip-10.0.0.2_start_0" operation="start" interval="0" call-id="7" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000007" exec-time="49" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="b-docker-1" class="ocf" provider="heartbeat" type="docker">
            <lrm_rsc_op id="b-docker-1_last_0" operation_key="b-docker-1_start_0" operation="start" interval="0" call-id="8" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000008" exec-time="56" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="b-1" class="ocf" provider="pacemaker" type="remote">
            <lrm_rsc_op id="b-1_last_0" operation_key="b-1_start_0" operation="start" interval="0" call-id="9" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000009" exec-time="63" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="vm" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="vm_last_0" operation_key="vm_start_0" operation="start" interval="0" call-id="10" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000010" exec-time="70" queue-time="0"/>
          </lrm_resource>
          <lrm_resource id="guest" class="ocf" provider="pacemaker" type="remote">
            <lrm_rsc_op id="guest_last_0" operation_key="guest_start_0" operation="start" interval="0" call-id="11" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000011" exec-time="77" queue-time="0"/>
          </lrm_resource>
        </lrm_resources>
      </lrm>
    </node_state>
    <node_state id="r1" uname="r1" remote_node="true" in_ccm="true">
      <lrm id="r1">
        <lrm_resources>
          <lrm_resource id="cp" class="ocf" provider="pacemaker" type="ping">
            <lrm_rsc_op id="cp_last_0" operation_key="cp_start_0" operation="start" interval="0" call-id="1" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000001" exec-time="7" queue-time="0"/>
          </lrm_resource>
        </lrm_resources>
      </lrm>
    </node_state>
    <node_state id="guest" uname="guest" remote_node="true" in_ccm="true">
      <lrm id="guest">
        <lrm_resources/>
      </lrm>
    </node_state>
    <node_state id="b-0" uname="b-0" remote_node="true" in_ccm="true">
      <lrm id="b-0">
        <lrm_resources>
          <lrm_resource id="bp" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="bp_last_0" operation_key="bp_start_0" operation="start" interval="0" call-id="1" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000001" exec-time="7" queue-time="0"/>
          </lrm_resource>
        </lrm_resources>
      </lrm>
    </node_state>
    <node_state id="b-1" uname="b-1" remote_node="true" in_ccm="true">
      <lrm id="b-1">
        <lrm_resources>
          <lrm_resource id="bp" class="ocf" provider="heartbeat" type="Dummy">
            <lrm_rsc_op id="bp_last_0" operation_key="bp_start_0" operation="start" interval="0" call-id="1" rc-code="0" op-status="0" transition-key="1:1:0:00000000-0000-0000-0000-000000000000" exit-reason="" last-rc-change="1700000001" exec-time="7" queue-time="0"/>
          </lrm_resource>
        </lrm_resources>
      </lrm>
    </node_state>
  </status>
</cib>
