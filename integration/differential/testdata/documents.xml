<cib crm_feature_set="3.16.1" validate-with="pacemaker-3.9" epoch="5" num_updates="2" admin_epoch="0">
  <configuration>
    <crm_config>
      <cluster_property_set id="cib-bootstrap-options">
        <nvpair id="no-fencing" name="stonith-enabled" value="false"/>
        <nvpair id="acl" name="enable-acl" value="true"/>
      </cluster_property_set>
    </crm_config>
    <nodes>
      <node id="1" uname="n1"/>
      <node id="2" uname="n2"/>
    </nodes>
    <resources>
      <!-- the front end -->
      <primitive id="web" class="ocf" provider="pacemaker" type="Dummy" description="a &amp; b">
        <instance_attributes id="web-params">
          <nvpair id="web-passwd" name="passwd" value="hush"/>
          <nvpair id="web-fake" name="fake" value="one"/>
        </instance_attributes>
        <meta_attributes id="web-meta">
          <nvpair id="web-role" name="target-role" value="Started"/>
        </meta_attributes>
        <operations>
          <op id="web-monitor" name="monitor" interval="10s"/>
        </operations>
      </primitive>
      <group id="stack">
        <primitive id="disk" class="ocf" provider="pacemaker" type="Dummy"/>
        <primitive id="db" class="ocf" provider="pacemaker" type="Dummy"/>
        <primitive id="ip" class="ocf" provider="pacemaker" type="Dummy"/>
      </group>
    </resources>
    <constraints>
      <rsc_location id="home" rsc="web" node="n1" score="5"/>
      <rsc_location id="away" rsc="web" node="n2" score="-5"/>
      <rsc_order id="stack-first" first="stack" then="web"/>
      <rsc_location id="dated" rsc="stack">
        <rule id="past" score="1">
          <date_expression id="past-date" operation="lt" end="2020-01-01"/>
        </rule>
        <rule id="future" score="1">
          <date_expression id="future-date" operation="gt" start="2140-01-01"/>
        </rule>
        <rule id="span" score="1">
          <date_expression id="span-date" operation="in_range" start="2019-03-01 12:00:00Z" end="2019-04-01"/>
          <expression id="span-node" attribute="#uname" operation="eq" value="n1"/>
        </rule>
        <rule id="month" score="1">
          <date_expression id="month-date" operation="in_range" start="2020-01-31">
            <duration id="month-length" months="1"/>
          </date_expression>
        </rule>
        <rule id="summer" score="1">
          <date_expression id="summer-date" operation="date_spec">
            <date_spec id="summer-spec" years="2019" months="6-8"/>
          </date_expression>
        </rule>
        <rule id="nights" score="1">
          <date_expression id="nights-date" operation="date_spec">
            <date_spec id="nights-spec" hours="0-5"/>
          </date_expression>
        </rule>
        <rule id="twice" score="1" boolean-op="or">
          <date_expression id="twice-1" operation="lt" end="2020-01-01"/>
          <date_expression id="twice-2" operation="gt" start="2021-01-01"/>
        </rule>
        <rule id="undated" score="1">
          <expression id="undated-rack" attribute="rack" operation="defined"/>
        </rule>
      </rsc_location>
    </constraints>
    <acls>
      <acl_role id="reader">
        <acl_permission id="read-all" kind="read" xpath="/cib"/>
        <acl_permission id="no-passwords" kind="deny" xpath="//nvpair[@name='passwd']"/>
      </acl_role>
      <acl_role id="operator">
        <acl_permission id="roles" kind="write" xpath="//meta_attributes/nvpair[@name='target-role']"/>
        <acl_permission id="locations" kind="write" object-type="rsc_location"/>
      </acl_role>
      <acl_role id="owner">
        <acl_permission id="the-stack" kind="write" reference="stack"/>
      </acl_role>
      <acl_target id="alice">
        <role id="reader"/>
      </acl_target>
      <acl_target id="bob">
        <role id="reader"/>
        <role id="operator"/>
      </acl_target>
      <acl_target id="carol">
        <role id="owner"/>
      </acl_target>
    </acls>
  </configuration>
  <status>
    <node_state id="1" uname="n1" in_ccm="true" crmd="online" join="member" expected="member">
      <transient_attributes id="1">
        <instance_attributes id="status-1">
          <nvpair id="status-1-master-db" name="master-db" value="10"/>
        </instance_attributes>
      </transient_attributes>
    </node_state>
    <node_state id="2" uname="n2" in_ccm="false" crmd="offline" join="down" expected="down"/>
  </status>
</cib>
