rule downstream_train:
    input:
        unpack(plan.segmenter_inputs),
        labelled=LABELLED,
    output:
        out=directory(f"{WORK}/segmenters/{{model}}/{{row}}/{{budget}}/{{seed}}"),
    params:
        **call(
            "evaluate.segmenter:train_segmenter",
            architecture=lambda w: w.model,
            row=lambda w: row_named(w.row),
            videos=lambda w: None if w.budget == "all" else int(w.budget),
            real_classes=lambda w: plan[w].members("real"),
            scene_classes=lambda w: plan[w].members("scenes") if row_named(w.row).synthetic_share else [],
            shape=lambda w: plan[w].shape,
            settings=study.downstream.segmenter,
            seed=lambda w: int(w.seed),
        ),
    log:
        f"{LOGS}/downstream_train/{{domain}}/{{model}}/{{row}}/{{budget}}/{{seed}}.log",
    threads: cpus("downstream_train")
    resources:
        **request("downstream_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule downstream:
    input:
        [plan.run_folders(domain) for domain in DOMAINS],
