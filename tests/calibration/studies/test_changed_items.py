def test_the_report_says_what_a_resend_took_out_of_the_study(lab):
    lab.model()
    lab.items(4)
    study = lab.run()
    lab.label("annotator-1", {"t0": "success"})
    lab.store(
        [{"id": name, "text": "Another item"} for name in ("t0", "t1")] + [{"id": "t2", "gold": "hidden"}]
    )
    lab.label("annotator-1", {"t1": "failure", "t2": "success", "t3": "success"})
    lab.drain()
    report = lab.report(study)
    assert report["human"]["n_labels"] == 3
    assert "Labels left out because a resend gave people other text than the models: 1." in report["warnings"]
    assert "Sampled items that a resend changed before they had a blind label: 1." in report["warnings"]
