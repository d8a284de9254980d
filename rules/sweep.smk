rule sweep_chart:
    localrule: True
    input:
        scores=lambda w: plan.score_files(w.domain, runs.sweep),
    output:
        table=fill(paths.sweep, format="csv"),
        out=fill(paths.sweep, format="png"),
    params:
        **call("report.sweep:draw_sweep", cells=list(study.sweep_cells.values())),
    log:
        f"{LOGS}/sweep_chart/{{domain}}.log",
    threads: cpus("sweep_chart")
    resources:
        **request("sweep_chart"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule sweep:
    input:
        expand(fill(paths.sweep, format="png"), domain=plan.labelled_domains),
