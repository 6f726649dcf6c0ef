def test_one_impact_runs_from_accounting_through_every_tool_to_a_report(space):
    assert {file.status for file in space.load_demo().files} == {"success"}
    trace = space.impact("accounting.expense.gross", reports=True)
    assert {edge.job for edge in trace.edges} == {
        "demo/staging_spend.xml",
        "demo/models/quarterly_spend.sql",
        "demo/budget.twb",
    }
    assert max(trace.nodes, key=lambda node: node.depth).name == "budget.Departments.Thousands"
