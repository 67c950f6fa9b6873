# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Compares each header in $ours (hfi1u-trace dump --json) with its packet in $theirs (tshark -T ek).

# Our name for a field, and Wireshark's.
{
  dlid: "9b_dlid", slid: "9b_slid", len: "length", sc: "9b_sc", sl: "9b_sl", lnh: "9b_lnh",
  op: "bth_opcode", se: "bth_se", m: "bth_m", pad: "bth_padcnt", pkey: "bth_p_key",
  qpn: "bth_destqp", a: "bth_a", psn: "bth_psn",
  qkey: "deth_q_key", sqpn: "deth_srcqp",
  vaddr: "reth_va atomiceth_va", rkey: "reth_r_key atomiceth_r_key", dlen: "reth_dmalen",
  sdata: "atomiceth_swapdt", cdata: "atomiceth_cmpdt", origdata: "atomicacketh_origremdt",
  syn: "aeth_syndrome", msn: "aeth_msn", imm: "immdt_data", ieth_rkey: "ieth_r_key",
  kver: "kdeth_kver", sh: "kdeth_sh", intr: "kdeth_intr", tidctrl: "kdeth_tidctrl",
  tid: "kdeth_tid", offset: "kdeth_offset", om: "kdeth_offsetmode", jkey: "kdeth_j_key",
  tid_flow_psn: "tidrdma_tidflowpsn", tid_flow_qp: "tidrdma_tidflowqp",
  verbs_psn: "tidrdma_verbspsn", verbs_qp: "tidrdma_verbsqp"
} as $names |

def number:
  if type == "boolean" then (if . then 1 else 0 end)
  elif type == "number" then .
  elif test("^0x|:") then
    ltrimstr("0x") | gsub(":"; "") | explode |
    reduce .[] as $digit (0; . * 16 + ($digit % 32 + 25 * ($digit / 64 | floor) - 16))
  else tonumber end;

[$ours[].fields.header // empty] as $headers |
[$theirs[].layers.opa // empty | if type == "array" then add else . end] as $packets |
[
  range([$headers, $packets | length] | max) as $i |
  $headers[$i] | .op_name as $opcode | to_entries[] | select($names[.key]) |
  ([$packets[$i]["opa_opa_" + ($names[.key] | split(" ")[])] | values] | first) as $value |
  {$opcode, field: .key, ours: .value, theirs: $value}
] as $fields |
{
  opcodes: ($headers | map(.op) | unique | length),
  differences: ($fields | map(select(.theirs != null and (.ours | number) != (.theirs | number))) |
    unique_by([.opcode, .field])),
  unchecked: ($fields | map(select(.theirs == null) | .opcode) | unique)
}
