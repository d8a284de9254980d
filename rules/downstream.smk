rule downstream_train:
    input:
        unpack(lambda w: runs.downstream_inputs(plan[w], w)),
    output:
        out=directory(paths.run),
    wildcard_constraints:
        model="|".join(get_args(Architecture)),
    params:
        **call(
            "segment.downstream:train_row",
            architecture=lambda w: w.model,
            phase=lambda w: runs.rows[w.row].phase,
            patients=lambda w: patients_in(w.budget),
            names=lambda w: list(plan[w].classes),
            real_classes=lambda w: plan[w].members("real"),
            scene_classes=lambda w: plan[w].members("scenes") if runs.rows[w.row].phase.synthetic else [],
            shape=lambda w: plan[w].shape,
            settings=study.downstream.part(Segmenter),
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
        [plan.score_files(domain, runs.downstream) for domain in DOMAINS],
