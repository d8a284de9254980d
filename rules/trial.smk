# With the target `trial`, `study` is the cut-down one. Its page is written when the run ends.
rule trial_node:
    output:
        out=fill(paths.trial_check, name="node"),
    params:
        **call("trial.checks:check_node", models=needed_models(study)),
    log:
        f"{LOGS}/trial_node.log",
    threads: cpus("trial_node")
    resources:
        **request("trial_node"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule trial_precision:
    input:
        base=paths.base,
    output:
        out=fill(paths.trial_check, name="precision"),
    params:
        **call("trial.checks:check_precision", shape=plan.domains[DOMAINS[0]].shape),
    log:
        f"{LOGS}/trial_precision.log",
    threads: cpus("trial_precision")
    resources:
        **request("trial_precision"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule trial:
    input:
        rules.trial_node.output,
        rules.trial_precision.output,
        rules.segmenter.input,
        rules.report.input,
