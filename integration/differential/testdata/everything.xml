<cib crm_feature_set="3.16.1" validate-with="pacemaker-3.9" epoch="1" num_updates="0" admin_epoch="0">
  <configuration>
    <crm_config>
      <cluster_property_set id="options" score="1">
        <nvpair id="no-fencing" name="stonith-enabled" value="false"/>
      </cluster_property_set>
    </crm_config>
    <nodes>
      <node id="1" uname="n1" type="member" score="1">
        <utilization id="n1-room"><nvpair id="n1-cpu" name="cpu" value="4"/></utilization>
      </node>
    </nodes>
    <resources>
      <template id="plain" class="ocf" provider="pacemaker" type="Dummy"/>
      <primitive id="power" class="stonith" type="fence_dummy"/>
      <primitive id="one" template="plain">
        <instance_attributes id="shared"><nvpair id="fake" name="fake" value="x"/></instance_attributes>
        <operations id="one-operations">
          <op id="watch" name="monitor" interval="10s" timeout="20s" start-delay="1s" role="Started" enabled="true"
              record-pending="true" on-fail="restart"/>
          <op id="nightly" name="monitor" interval="24h" interval-origin="02:00"/>
        </operations>
      </primitive>
      <group id="pair">
        <primitive id="two" class="ocf" provider="pacemaker" type="Dummy"><instance_attributes id-ref="shared"/></primitive>
      </group>
      <clone id="pool"><primitive id="worker" class="systemd" type="worker"/></clone>
      <bundle id="box">
        <podman image="box" replicas="2" replicas-per-host="1" promoted-max="0" run-command="/run" network="host" options="-t"/>
        <network ip-range-start="192.0.2.10" control-port="3122" host-interface="eth0" host-netmask="24" add-host="true">
          <port-mapping id="http" port="80" internal-port="8080"/>
          <port-mapping id="more" range="90-95"/>
        </network>
        <storage><storage-mapping id="data" source-dir="/srv" target-dir="/data" options="rw"/></storage>
      </bundle>
    </resources>
    <constraints>
      <rsc_location id="home" rsc="one" node="n1" score="5" role="Started" resource-discovery="always"/>
      <rsc_location id="east" rsc-pattern="^t">
        <rule id="in-east" score="5" boolean-op="and" role="Started">
          <expression id="site" attribute="site" operation="eq" value="east" type="string" value-source="literal"/>
          <date_expression id="soon" operation="in_range" start="2030-01-01"><duration id="month" months="1"/></date_expression>
          <rule id="by-day">
            <date_expression id="day" operation="date_spec"><date_spec id="hours" hours="9-16"/></date_expression>
            <date_expression id="until" operation="lt" end="2040-01-01"/>
          </rule>
        </rule>
      </rsc_location>
      <rsc_colocation id="together" rsc="one" with-rsc="pair" score="5" rsc-role="Started" node-attribute="site" influence="true"/>
      <rsc_order id="first" first="pair" then="one" first-action="start" kind="Optional" symmetrical="true"/>
      <rsc_order id="steps">
        <resource_set id="step" sequential="true" require-all="true" ordering="group" action="start" role="Started">
          <resource_ref id="pool"/>
          <resource_ref id="box"/>
        </resource_set>
      </rsc_order>
      <rsc_ticket id="licensed" ticket="site" rsc="one" rsc-role="Started" loss-policy="stop"/>
    </constraints>
    <fencing-topology>
      <fencing-level id="level" index="1" devices="power" target="n1"/>
      <fencing-level id="by-name" index="2" devices="power" target-pattern="^n"/>
    </fencing-topology>
    <op_defaults>
      <meta_attributes id="slow">
        <rule id="slow-monitors" score="0">
          <rsc_expression id="dummies" class="ocf" provider="pacemaker" type="Dummy"/>
          <op_expression id="monitors" name="monitor" interval="10s"/>
        </rule>
        <nvpair id="slow-timeout" name="timeout" value="60s"/>
      </meta_attributes>
    </op_defaults>
    <tags><tag id="mixed"><obj_ref id="1"/><obj_ref id="one"/></tag></tags>
    <acls>
      <acl_role id="reader">
        <acl_permission id="read-one" kind="read" reference="one"/>
        <acl_permission id="read-nodes" kind="read" object-type="node" attribute="uname"/>
        <acl_permission id="read-tags" kind="read" xpath="//tags"/>
      </acl_role>
      <acl_group id="staff" name="staff"><role id="reader"/></acl_group>
    </acls>
    <alerts>
      <alert id="mail" path="/bin/true">
        <select><select_nodes/><select_attributes><attribute id="watched" name="site"/></select_attributes></select>
        <recipient id="admins" value="root"/>
      </alert>
    </alerts>
  </configuration>
  <status/>
</cib>
