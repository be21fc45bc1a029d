<cib validate-with="pacemaker-3.9" epoch="1" num_updates="0" admin_epoch="0">
  <!-- Each id that begins with "odd-" means nothing. -->
  <configuration>
    <crm_config>
      <cluster_property_set id="cib-bootstrap-options">
        <nvpair id="odd-1" name="cluster-name" value="shop"/>
        <nvpair id="odd-2" name="dc-version" value="2.1.5"/>
        <nvpair id="odd-3" name="no-quorum-policy" value="freeze"/>
      </cluster_property_set>
      <cluster_property_set id="at-night">
        <rule id="odd-4" score="0"><date_expression id="odd-5" operation="date_spec"><date_spec id="odd-6" hours="1-4"/></date_expression></rule>
        <nvpair id="odd-7" name="tolerance" value="20s"/>
      </cluster_property_set>
    </crm_config>
    <nodes>
      <node id="1" uname="n1">
        <instance_attributes id="odd-8">
          <nvpair id="odd-9" name="rack" value="07"/>
          <nvpair id="odd-10" name="db-data-status" value="STREAMING"/>
        </instance_attributes>
      </node>
    </nodes>
    <resources>
      <primitive id="power" class="stonith" type="fence_ipmilan">
        <instance_attributes id="odd-11"><nvpair id="odd-12" name="password" value="sesame"/></instance_attributes>
        <instance_attributes id="odd-13"><nvpair id="odd-14" name="lanplus" value="on"/></instance_attributes>
        <meta_attributes id="odd-15"/>
      </primitive>
      <template id="guest" class="ocf" provider="heartbeat" type="VirtualDomain">
        <operations><op id="odd-16" name="monitor" interval="30s"/></operations>
      </template>
      <primitive id="vm" template="guest"/>
      <primitive id="lender" class="lsb" type="paint">
        <instance_attributes id="odd-19"><nvpair id="odd-20" name="colour" value="red"/></instance_attributes>
      </primitive>
      <primitive id="borrower" class="lsb" type="paint"><instance_attributes id-ref="odd-19"/></primitive>
      <master id="db-clone">
        <group id="db-group" description="The database">
          <primitive id="db" class="ocf" provider="heartbeat" type="pgsql">
            <instance_attributes id="odd-21" score="2">
              <rule id="odd-22" score="INFINITY" boolean-op="and"><expression id="odd-23" attribute="#uname" operation="eq" value="n1"/></rule>
              <nvpair id="odd-24" name="pgport" value="5433"/>
            </instance_attributes>
            <instance_attributes id="odd-25"><nvpair id="odd-26" name="pgport" value="5432"/></instance_attributes>
            <operations id="odd-27">
              <op id="odd-28" name="start" interval="0" timeout="2min"/>
              <op id="odd-29" name="monitor" interval="1min">
                <instance_attributes id="odd-40"><nvpair id="odd-41" name="OCF_CHECK_LEVEL" value="10"/></instance_attributes>
              </op>
            </operations>
          </primitive>
        </group>
      </master>
      <bundle id="site">
        <podman image="nginx" replicas="2" replicas-per-host="2"/>
        <network ip-range-start="192.0.2.200"><port-mapping id="odd-42" port="80"/></network>
        <storage><storage-mapping id="pages" source-dir-root="/srv" target-dir="/srv"/></storage>
      </bundle>
    </resources>
    <constraints>
      <rsc_location id="near" rsc="db-clone" role="Promoted">
        <rule id="odd-30" score="+INFINITY"><expression id="odd-31" attribute="rack" operation="eq" value="07"/></rule>
      </rsc_location>
      <rsc_colocation id="together"><resource_set id="odd-32" sequential="false"><resource_ref id="vm"/><resource_ref id="site"/></resource_set></rsc_colocation>
      <rsc_order id="after" first="db-clone" first-action="promote" then="site" score="0"/>
      <rsc_ticket id="here" ticket="site-a" rsc="vm" loss-policy="stop"/>
    </constraints>
    <rsc_defaults><meta_attributes id="odd-33"><nvpair id="odd-34" name="resource-stickiness" value="100"/></meta_attributes></rsc_defaults>
    <fencing-topology><fencing-level id="first" index="1" target="n1" devices="power"/></fencing-topology>
    <tags><tag id="painters"><obj_ref id="lender"/><obj_ref id="borrower"/></tag></tags>
    <alerts>
      <alert id="mail" path="/usr/bin/true">
        <select><select_nodes/><select_attributes><attribute id="odd-35" name="standby"/></select_attributes></select>
        <recipient id="odd-36" value="root"/>
      </alert>
    </alerts>
  </configuration>
  <status/>
</cib>
