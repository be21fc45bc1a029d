<?xml version="1.0"?>
<resource-agent name="fence_demo" shortdesc="The power switches of the demo's nodes">
  <longdesc>Ends or starts all the processes of one of the demo's nodes, and can reach no others.</longdesc>
  <parameters>
    <parameter name="plug" required="0">
      <content type="string"/>
      <shortdesc lang="en">The node to switch</shortdesc>
    </parameter>
  </parameters>
  <actions>
    <action name="on" automatic="0"/>
    <action name="off"/>
    <action name="reboot"/>
    <action name="status"/>
    <action name="list"/>
    <action name="monitor"/>
    <action name="metadata"/>
    <action name="validate-all"/>
  </actions>
</resource-agent>
