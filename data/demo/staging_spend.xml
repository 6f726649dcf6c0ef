<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE POWERMART SYSTEM "powrmart.dtd">
<POWERMART>
  <REPOSITORY NAME="sample">
    <FOLDER NAME="finance">
      <SOURCE NAME="expense" OWNERNAME="accounting" DBDNAME="accounting" DATABASETYPE="ODBC">
        <SOURCEFIELD NAME="booked_on" DATATYPE="date"/>
        <SOURCEFIELD NAME="centre_code" DATATYPE="char"/>
        <SOURCEFIELD NAME="gross" DATATYPE="decimal"/>
        <SOURCEFIELD NAME="tax" DATATYPE="decimal"/>
        <SOURCEFIELD NAME="approved" DATATYPE="char"/>
      </SOURCE>
      <TARGET NAME="spend" DATABASETYPE="ODBC">
        <TARGETFIELD NAME="booked_on" DATATYPE="date"/>
        <TARGETFIELD NAME="department" DATATYPE="varchar"/>
        <TARGETFIELD NAME="net" DATATYPE="decimal"/>
      </TARGET>
      <MAPPING NAME="m_stage_spend" DESCRIPTION="Approved expenses, without tax, by department">
        <TRANSFORMATION NAME="sq_expense" TYPE="Source Qualifier">
          <TRANSFORMFIELD NAME="booked_on" DATATYPE="date/time" PORTTYPE="INPUT/OUTPUT"/>
          <TRANSFORMFIELD NAME="centre_code" DATATYPE="string" PORTTYPE="INPUT/OUTPUT"/>
          <TRANSFORMFIELD NAME="gross" DATATYPE="decimal" PORTTYPE="INPUT/OUTPUT"/>
          <TRANSFORMFIELD NAME="tax" DATATYPE="decimal" PORTTYPE="INPUT/OUTPUT"/>
          <TRANSFORMFIELD NAME="approved" DATATYPE="string" PORTTYPE="INPUT/OUTPUT"/>
        </TRANSFORMATION>
        <TRANSFORMATION NAME="fil_approved" TYPE="Filter">
          <TRANSFORMFIELD NAME="booked_on" DATATYPE="date/time" PORTTYPE="INPUT/OUTPUT"/>
          <TRANSFORMFIELD NAME="centre_code" DATATYPE="string" PORTTYPE="INPUT/OUTPUT"/>
          <TRANSFORMFIELD NAME="gross" DATATYPE="decimal" PORTTYPE="INPUT/OUTPUT"/>
          <TRANSFORMFIELD NAME="tax" DATATYPE="decimal" PORTTYPE="INPUT/OUTPUT"/>
          <TRANSFORMFIELD NAME="approved" DATATYPE="string" PORTTYPE="INPUT/OUTPUT"/>
          <TABLEATTRIBUTE NAME="Filter Condition" VALUE="approved = 'Y'"/>
        </TRANSFORMATION>
        <TRANSFORMATION NAME="lkp_centre" TYPE="Lookup Procedure">
          <TRANSFORMFIELD NAME="centre_code" DATATYPE="string" PORTTYPE="INPUT"/>
          <TRANSFORMFIELD NAME="code" DATATYPE="string" PORTTYPE="LOOKUP/OUTPUT"/>
          <TRANSFORMFIELD NAME="department" DATATYPE="string" PORTTYPE="LOOKUP/OUTPUT"/>
          <TABLEATTRIBUTE NAME="Lookup table name" VALUE="accounting.cost_centre"/>
          <TABLEATTRIBUTE NAME="Lookup condition" VALUE="code = centre_code"/>
        </TRANSFORMATION>
        <TRANSFORMATION NAME="exp_net" TYPE="Expression">
          <TRANSFORMFIELD NAME="gross" DATATYPE="decimal" PORTTYPE="INPUT"/>
          <TRANSFORMFIELD NAME="tax" DATATYPE="decimal" PORTTYPE="INPUT"/>
          <TRANSFORMFIELD NAME="net" DATATYPE="decimal" PORTTYPE="OUTPUT" EXPRESSION="gross - tax"/>
        </TRANSFORMATION>
        <INSTANCE NAME="expense" TRANSFORMATION_NAME="expense" TRANSFORMATION_TYPE="Source Definition" TYPE="SOURCE"/>
        <INSTANCE NAME="sq_expense" TRANSFORMATION_NAME="sq_expense" TRANSFORMATION_TYPE="Source Qualifier" TYPE="TRANSFORMATION"/>
        <INSTANCE NAME="fil_approved" TRANSFORMATION_NAME="fil_approved" TRANSFORMATION_TYPE="Filter" TYPE="TRANSFORMATION"/>
        <INSTANCE NAME="lkp_centre" TRANSFORMATION_NAME="lkp_centre" TRANSFORMATION_TYPE="Lookup Procedure" TYPE="TRANSFORMATION"/>
        <INSTANCE NAME="exp_net" TRANSFORMATION_NAME="exp_net" TRANSFORMATION_TYPE="Expression" TYPE="TRANSFORMATION"/>
        <INSTANCE NAME="spend" TRANSFORMATION_NAME="spend" TRANSFORMATION_TYPE="Target Definition" TYPE="TARGET">
          <TABLEATTRIBUTE NAME="Table Name Prefix" VALUE="staging"/>
        </INSTANCE>
        <CONNECTOR FROMINSTANCE="expense" FROMFIELD="booked_on" TOINSTANCE="sq_expense" TOFIELD="booked_on"/>
        <CONNECTOR FROMINSTANCE="expense" FROMFIELD="centre_code" TOINSTANCE="sq_expense" TOFIELD="centre_code"/>
        <CONNECTOR FROMINSTANCE="expense" FROMFIELD="gross" TOINSTANCE="sq_expense" TOFIELD="gross"/>
        <CONNECTOR FROMINSTANCE="expense" FROMFIELD="tax" TOINSTANCE="sq_expense" TOFIELD="tax"/>
        <CONNECTOR FROMINSTANCE="expense" FROMFIELD="approved" TOINSTANCE="sq_expense" TOFIELD="approved"/>
        <CONNECTOR FROMINSTANCE="sq_expense" FROMFIELD="booked_on" TOINSTANCE="fil_approved" TOFIELD="booked_on"/>
        <CONNECTOR FROMINSTANCE="sq_expense" FROMFIELD="centre_code" TOINSTANCE="fil_approved" TOFIELD="centre_code"/>
        <CONNECTOR FROMINSTANCE="sq_expense" FROMFIELD="gross" TOINSTANCE="fil_approved" TOFIELD="gross"/>
        <CONNECTOR FROMINSTANCE="sq_expense" FROMFIELD="tax" TOINSTANCE="fil_approved" TOFIELD="tax"/>
        <CONNECTOR FROMINSTANCE="sq_expense" FROMFIELD="approved" TOINSTANCE="fil_approved" TOFIELD="approved"/>
        <CONNECTOR FROMINSTANCE="fil_approved" FROMFIELD="centre_code" TOINSTANCE="lkp_centre" TOFIELD="centre_code"/>
        <CONNECTOR FROMINSTANCE="fil_approved" FROMFIELD="gross" TOINSTANCE="exp_net" TOFIELD="gross"/>
        <CONNECTOR FROMINSTANCE="fil_approved" FROMFIELD="tax" TOINSTANCE="exp_net" TOFIELD="tax"/>
        <CONNECTOR FROMINSTANCE="fil_approved" FROMFIELD="booked_on" TOINSTANCE="spend" TOFIELD="booked_on"/>
        <CONNECTOR FROMINSTANCE="lkp_centre" FROMFIELD="department" TOINSTANCE="spend" TOFIELD="department"/>
        <CONNECTOR FROMINSTANCE="exp_net" FROMFIELD="net" TOINSTANCE="spend" TOFIELD="net"/>
      </MAPPING>
    </FOLDER>
  </REPOSITORY>
</POWERMART>
